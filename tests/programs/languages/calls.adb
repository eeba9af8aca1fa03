procedure Calls is
   Total : Integer := 0 with Volatile;

   package Solver is
      procedure Step (Count : Integer) with No_Inline;
   end Solver;

   package body Solver is
      procedure Add (I : Integer) with Inline_Always;

      procedure Add (I : Integer) is
      begin
         Total := I;
      end Add;

      procedure Step (Count : Integer) is
      begin
         for I in 1 .. Count loop
            Add (I);
         end loop;
      end Step;
   end Solver;
begin
   Solver.Step (500_000_000);
   Total := 0;
end Calls;
