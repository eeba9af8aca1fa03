; What Julia makes of this, with its way of naming functions and of describing inlined calls.
;
;   1 mix(x) = x * x + 1
;   2 function kernel!(n)
;   3     @simd for i in 1:n
;   4         x = mix(x)
;   5     end
;   6 end
;   7 outer(n) = kernel!(n) + 1

define i64 @julia_outer_17(i64 %n) noinline uwtable !dbg !10 {
  %x = call i64 @"julia_kernelNOT._129"(i64 %n), !dbg !20
  %y = add i64 %x, 1, !dbg !20
  ret i64 %y, !dbg !20
}

define internal i64 @"julia_kernelNOT._129"(i64 %n) noinline uwtable !dbg !11 {
top:
  br label %loop, !dbg !21
loop:
  %i = phi i64 [ %n, %top ], [ %left, %loop ]
  %x = phi i64 [ %n, %top ], [ %mixed, %loop ]
  %square = mul i64 %x, %x, !dbg !25
  %mixed = add i64 %square, 1, !dbg !25
  %left = sub i64 %i, 1, !dbg !25
  %done = icmp eq i64 %left, 0, !dbg !25
  br i1 %done, label %end, label %loop, !dbg !25
end:
  ret i64 %mixed, !dbg !21
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1, !2}
!0 = distinct !DICompileUnit(language: DW_LANG_Julia, file: !3, emissionKind: FullDebug)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{i32 2, !"Dwarf Version", i32 4}
!3 = !DIFile(filename: "/home/made.jl", directory: ".")
!4 = !DIFile(filename: "int.jl", directory: ".")
!5 = !DIFile(filename: "simdloop.jl", directory: ".")
!6 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "outer", file: !3, line: 7, type: !6, spFlags: DISPFlagDefinition, unit: !0)
!11 = distinct !DISubprogram(name: "kernel!", file: !3, line: 2, type: !6, spFlags: DISPFlagDefinition, unit: !0)
!12 = distinct !DISubprogram(name: "macro expansion;", file: !5, type: !6, spFlags: DISPFlagDefinition, unit: !0)
!13 = distinct !DISubprogram(name: "macro expansion;", file: !3, type: !6, spFlags: DISPFlagDefinition, unit: !0)
!14 = distinct !DISubprogram(name: "mix;", file: !3, type: !6, spFlags: DISPFlagDefinition, unit: !0)
!15 = distinct !DISubprogram(name: "*;", file: !4, type: !6, spFlags: DISPFlagDefinition, unit: !0)
!20 = !DILocation(line: 7, scope: !10)
!21 = !DILocation(line: 3, scope: !11)
!22 = !DILocation(line: 77, scope: !12, inlinedAt: !21)
!23 = !DILocation(line: 4, scope: !13, inlinedAt: !22)
!24 = !DILocation(line: 1, scope: !14, inlinedAt: !23)
!25 = !DILocation(line: 88, scope: !15, inlinedAt: !24)
