"""What the SQLite and PostgreSQL stores share.

runs.py, conversations.py, tokens.py    the three stores, each with its SQL; they know no driver
sweeps.py                               listing and purging runs
schema.py                               the tables
database.py                             a connection's first use; a driver subclasses it
pool.py, cipher.py                      a server's connections, and encryption
"""
