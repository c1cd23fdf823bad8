"""Runs ansible-inventory --list on each FOLDER/hosts, into FOLDER.json.

Ansible takes half a second to start, so it is loaded once and forked for each folder.
"""
import os
import sys

from ansible.cli.inventory import main
from ansible.plugins import loader

for name in ("yaml", "ini"):
    loader.inventory_loader.get(name)
list(loader.vars_loader.all())

for folder in sys.argv[1:]:
    if os.fork() == 0:
        os.dup2(os.open(folder + ".json", os.O_WRONLY | os.O_CREAT), 1)
        os.dup2(os.open(folder + ".err", os.O_WRONLY | os.O_CREAT), 2)
        try:
            main(["ansible-inventory", "--list", "-i", folder + "/hosts"])
        finally:
            sys.stdout.flush()
            os._exit(0)
    os.wait()
