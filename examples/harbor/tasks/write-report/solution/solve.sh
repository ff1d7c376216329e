#!/bin/sh
awk '{ sum += $1 } END { print sum }' /var/sales.txt >"$HOME/total.txt"
