"""What is measured: the kernel table, the input contract and one module per strategy."""
