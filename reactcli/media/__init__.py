"""Images, PDFs, documents and long texts: from bytes to what a model can take. Each library loads on use."""
