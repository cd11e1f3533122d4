"""What records have beyond a row of measurements: groups, context, dates and rules."""
