"""How a process joins the channel, is secured, and is told to stop."""
