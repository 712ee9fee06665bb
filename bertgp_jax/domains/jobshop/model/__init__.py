"""The parts of a shop's model beside its instance: floors, scenarios, schedules and objectives."""
