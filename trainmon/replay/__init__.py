"""Looking back: the report of a recording, its player, and two runs side by side."""
