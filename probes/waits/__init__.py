"""The system calls that the job sleeps in, and what they wait for."""
