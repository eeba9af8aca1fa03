let[@inline never] step n =
  let sum = ref 0 in
  for i = 1 to n do
    sum := !sum lxor i
  done;
  !sum

let () = List.iter (fun n -> print_int (step n)) [ 300_000_000; 1 ]
