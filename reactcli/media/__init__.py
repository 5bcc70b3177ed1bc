"""Converts images, PDFs, documents and long texts into model input. Libraries are imported lazily."""
