(* Time in the collector, and under fibers that are deep, nested, and never at the same address. *)
type tree = Leaf | Node of tree * tree
type _ Effect.t += Tick : unit Effect.t

let[@inline never] rec build depth =
  if depth = 0 then Leaf else Node (build (depth - 1), build (depth - 1))

let kept = Array.make 64 Leaf
let[@inline never] leaf round = kept.(round land 63) <- build 15; round

let[@inline never] rec descend depth work =
  if depth = 0 then work () else 1 + descend (depth - 1) work

let suspended = Queue.create ()

(* The fiber is left suspended, so that the next one lies elsewhere. *)
let[@inline never] in_fiber work =
  Effect.Deep.try_with (fun () -> let result = work () in Effect.perform Tick; result) ()
    { effc = fun (type a) (effect_ : a Effect.t) -> match effect_ with
      | Tick -> Some (fun (rest : (a, _) Effect.Deep.continuation) ->
          Queue.add (Obj.repr rest) suspended; 0)
      | _ -> None }

let[@inline never] middle round =
  1 + in_fiber (fun () -> descend 300 (fun () -> 1 + in_fiber (fun () -> 1 + leaf round)))

let[@inline never] outer seconds =
  let round = ref 0 and finish = Sys.time () +. seconds in
  while Sys.time () < finish do round := !round + 1; ignore (middle !round) done;
  !round

external end_thread : unit -> unit = "end_thread"

(* Each thread ends before a sampler can have learned from its walks where its fibers are. *)
let in_brief_threads () =
  for _ = 1 to 100 do ignore (Domain.join (Domain.spawn (fun () -> 1 + outer 0.015))) done;
  exit 0

(* With an argument, the main thread exits at once and leaves the work to others. *)
let () =
  if Array.length Sys.argv > 1 then begin
    ignore (Domain.spawn in_brief_threads);
    end_thread ()
  end else
    let other = Domain.spawn (fun () -> 1 + outer 1.5) in
    ignore (outer 1.5 + Domain.join other)
