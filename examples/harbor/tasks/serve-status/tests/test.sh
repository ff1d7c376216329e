#!/bin/bash
fetch() {
    exec 3<>/dev/tcp/127.0.0.1/8080 && printf 'GET /status.txt HTTP/1.0\r\n\r\n' >&3 && cat <&3
}

if fetch | grep -q 'all is well'; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
