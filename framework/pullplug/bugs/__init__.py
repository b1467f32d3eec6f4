"""The known bugs of servers: a file for each in `listed`, their matcher, and when they are red."""
