"""What `setup` changes in Hermes's own files, and how it is undone.

`plan` lists the changes, `changes` defines their kinds, and `journal` carries them out.
"""
