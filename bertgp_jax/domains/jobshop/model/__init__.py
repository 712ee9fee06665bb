"""What describes a shop beside its instance: floors, scenarios, schedules and objectives."""
