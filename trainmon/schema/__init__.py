"""The two records that join the layers: Tick (raw readings) and Report (conclusions)."""
