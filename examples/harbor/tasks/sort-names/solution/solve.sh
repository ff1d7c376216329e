#!/bin/sh
sort -u names.txt >sorted.txt
