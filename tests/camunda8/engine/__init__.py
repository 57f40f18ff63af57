"""What the stand-in does, apart from HTTP and schemas. Callers hold `Clock.lock`."""
