"""Messages for people: one for each event, through Apprise."""
