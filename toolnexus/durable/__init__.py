"""What lets a run outlive its process.

`lifecycle.py` begins and carries out every run, and `keeper.py` saves its end or its failure.
`journal.py` is one worker's hold on a stored run, and `claim.py` takes one up with its answers.

The rest loads only for a run that needs it: `halting.py` for a halt, `conversation.py` for a stored
conversation, `restart.py` for a start with its own id, `handoff.py` for another port's halt,
`nesting.py` for a nested run, `unstored.py` for an answer that holds a token, and `closing.py` for
a run that will never go on.
"""
