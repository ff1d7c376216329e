#!/bin/sh
if [ "$(xargs </srv/sorted.txt)" = 'apple fig pear' ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
