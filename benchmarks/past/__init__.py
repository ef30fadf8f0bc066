"""Holds what trainmon reads of a job's past against timers inside the job."""
