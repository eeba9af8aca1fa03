# One kind of Ruby frame for each argument. Each case runs for a fixed amount of CPU time.
SECONDS = Float(ARGV[1] || 0.3)

def busy(seconds = SECONDS)
  clock = Process::CLOCK_THREAD_CPUTIME_ID
  finish = Process.clock_gettime(clock) + seconds
  yield while Process.clock_gettime(clock) < finish
end

def spin(turns = 20_000)
  i = 0
  i += 1 while i < turns
end

def case_spin = busy { spin }

def three_to_one(turns)
  i = j = 0
  i += 1 while i < turns * 3 # three
  j += 1 while j < turns # one
end

def case_lines = busy { three_to_one(2_000) } # YJIT waits for the thirtieth call

def case_threads
  ["a thread whose name is far too long for the kernel", "работник"].map do |name|
    Thread.new do
      Thread.current.name = name
      busy { spin }
    end
  end.each(&:join)
end

def in_ractor = busy(0.3) { spin }

def case_ractor
  Warning[:experimental] = false
  ractor = Ractor.new { in_ractor }
  ractor.respond_to?(:join) ? ractor.join : ractor.take
end

def produce(out) = loop { out << spin }

def case_enumerator
  numbers = Enumerator.new { |out| produce(out) }
  busy { numbers.next }
end

# Each method is freed before the next is made, and so takes all of its addresses.
def case_remade
  number = 10_000
  busy do
    number += 1
    eval("def made#{number} = kind#{number % 2}", binding, "made#{number}.rb")
    send("made#{number}")
    Object.remove_method("made#{number}")
    GC.start
  end
end

def kind0 = spin(200_000)
def kind1 = spin(200_000)

# Garbage is made before each class, so that the next compaction moves it.
def case_compaction
  puts "ready"
  $stdout.flush
  number = 0
  busy do
    garbage = Array.new(5000) { Object.new }
    number += 1
    eval("class Moved#{number}; def run#{number}(&) = [0].each(&) end", TOPLEVEL_BINDING, "moved.rb")
    object = Object.const_get("Moved#{number}").new
    garbage.clear
    object.send("run#{number}") do
      spin(100_000)
      GC.compact
      spin(100_000)
    end
  end
end

class Shape
  %w[left right].each { |side| define_method("draw_#{side}") { [0].each { spin } } }

  class << self
    def build = new.tap { |shape| shape.draw_left.then { shape.draw_right } }
  end
end

def case_defined = busy { Shape.build }

def ping(depth) = depth.zero? ? busy { spin } : pong(depth)
def pong(depth) = ping(depth - 1)
def case_deep = ping(450)
def case_too_deep = ping(3000)
def case_deep_thread = Thread.new { through_c(150) }.join
def case_deep_fiber = Fiber.new { through_c(60) }.resume
def through_c(depth) = depth.zero? ? busy { spin } : "a".sub(/a/) { through_c(depth - 1).to_s }

def child = busy { spin }
def case_fork = Process.wait(fork { child })

def nap = sleep(0.5)
def wait_for(thread) = thread.join

def case_waits
  spin(2_000_000)
  wait_for(Thread.new { nap })
end

def on_signal = spin(200_000)

def case_trap
  trap("USR1") { on_signal }
  busy { Process.kill("USR1", Process.pid) }
end

def traced = nil
def tracer = spin

def case_trace
  TracePoint.new(:call, :return) { tracer }.enable { busy { traced } }
end

send("case_#{ARGV[0]}")
