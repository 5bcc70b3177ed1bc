"""The embedded provider, which runs a GGUF model on llama.cpp inside this process."""
