"""Who and what there is: agents, conversations, profiles, folders, and finished work."""
