"""What the job's source files say of the lines that it runs."""
