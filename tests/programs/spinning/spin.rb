def now = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
def leaf = (1..2000).sum { |i| i * i }
def middle = leaf + 1

def outer
  stop = now + 1.5
  middle while now < stop
end

outer
