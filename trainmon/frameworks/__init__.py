"""What is particular to torch and to the libraries around it."""
