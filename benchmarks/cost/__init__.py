"""What watching costs: trainmon beside py-spy and TraceML."""
