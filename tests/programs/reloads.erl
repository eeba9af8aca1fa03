%% Loads three versions of a module in turn, each of which takes the place of the last.
-module(reloads).
-export([main/0]).

version(Name) ->
    Texts = ["-module(loaded).", "-export([~s/1]).", "~s(0) -> 0; ~s(N) -> ~s(N - 1)."],
    {ok, loaded, Code} = compile:forms([form(string:replace(T, "~s", Name, all)) || T <- Texts]),
    {list_to_atom(Name), Code}.

form(Text) ->
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.

run({Name, Code}) ->
    code:delete(loaded),
    code:purge(loaded),
    {module, loaded} = code:load_binary(loaded, "loaded", Code),
    loaded:Name(8000000) + 1.

a(Version) -> run(Version) + 1.
b(Version) -> run(Version) + 2.
c(Version) -> run(Version) + 3.

main() ->
    [A, B, C] = [version(Name) || Name <- ["a", "b", "c"]],
    put(sums, [a(A) + b(B) + c(C) || _ <- lists:seq(1, 12)]),
    halt().
