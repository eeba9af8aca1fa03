%% Erlang stacks that are hard to walk, each from outer through middle: erl -s shapes main MODE.
-module(shapes).
-export([main/1, far/2]).

%% Tail calls, local and through the export table.
near(S, 0) -> S;
near(S, N) -> ?MODULE:far(S bxor N, N - 1).
far(S, N) -> near(S + tiny(N), N).
tiny(N) -> N band 7.

%% Built-in functions and the collector, which run on the scheduler's own stack.
builtins(S, 0) -> S;
builtins(S, N) ->
    Text = integer_to_list(S * 12345678901234567890),
    builtins(erlang:phash2({Text, maps:from_list([{N, S}, {S, Text}])}), N - 1).

middle(tail_calls, S) -> near(S, 100000) + 1;
middle(builtins, S) -> builtins(S, 2000) + 1.

outer(Mode, S, End) ->
    Next = middle(Mode, S) band 16#ffffff,
    case statistics(runtime) of
        {Used, _} when Used < End -> outer(Mode, Next, End);
        _ -> Next
    end.

main([Mode]) ->
    {Used, _} = statistics(runtime),
    Workers = [spawn_monitor(fun() -> outer(Mode, S, Used + 500) + 1 end) || S <- lists:seq(1, 4)],
    [receive {'DOWN', Monitor, _, _, normal} -> ok end || {_, Monitor} <- Workers],
    halt().
