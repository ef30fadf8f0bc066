"""What trainmon reads inside a job, against hooks and timers in that job."""
