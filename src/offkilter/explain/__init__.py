"""Why a row was flagged, in the words and units of its table."""
