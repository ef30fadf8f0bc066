"""What the job's own records say of the time before watching began."""
