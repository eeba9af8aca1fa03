# Loaded with -r, it writes every distinct call that Ruby's own tracing sees to the file $RUBY_CALLS.
name_of = Module.instance_method(:name)
calls = {}
trace = TracePoint.new(:call, :b_call) do |event|
  from = caller_locations(2, 1)[0] or next
  calls[[from.path, from.lineno, event.path, event.lineno, event.event, event.defined_class,
         event.method_id]] = true
end
at_exit do
  trace.disable
  File.open(ENV.fetch("RUBY_CALLS"), "w") do |file|
    calls.each_key do |*places, kind, owner, method|
      is_singleton = owner&.singleton_class?
      owner = owner.attached_object if is_singleton
      path = name_of.bind_call(owner) if owner.is_a?(Module)
      name = "#{path}#{is_singleton ? '.' : '#' if path}#{method}"
      file.puts [*places, kind, name].join("\t")
    end
  end
end
trace.enable
