<?php
function now() { $used = getrusage(); return $used["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6; }
function leaf() { for ($i = $sum = 0; $i < 100000; $i++) $sum += $i % 7; return $sum; }
function middle() { return leaf() + 1; }
function outer() { for ($end = now() + 1.5; now() < $end;) middle(); }
outer();
