"""What a model has learnt from confirmed faults and confirmed false alarms."""
