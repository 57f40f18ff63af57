"""The shop of contrib/demo under seeded faults, and a checker of Lockstep's promises."""
