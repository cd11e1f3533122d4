"""The parts of `tables.reading` and `tables.writing`: one format or one kind of guess a module."""
