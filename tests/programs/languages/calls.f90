module solver
contains
  subroutine step(total)
    integer, volatile :: total
    integer :: i
    do i = 1, 300000000
      total = i
    end do
  end subroutine
end module

subroutine drive(total)
  use solver
  integer :: total
  call step(total)
  total = 0
end subroutine

program calls
  integer :: total
  call drive(total)
  print *, total
end program
