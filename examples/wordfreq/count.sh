#!/bin/sh
# Prints how often each word of four letters or more occurs in a file.
tr -cs 'A-Za-z' '\n' <"$1" | tr 'A-Z' 'a-z' | grep '....' | sort | uniq -c
