! y = a x + y: 2 FLOPs and 24 bytes an element.
!
!     gfortran -O3 -march=native -g $(carmtui roi --fortran) axpy.f90 -o axpy
!     carmtui analyze -- ./axpy
module vectors
  implicit none
contains
  subroutine axpy(a, x, y)
    real(8), intent(in) :: a
    real(8), contiguous, intent(in) :: x(:)
    real(8), contiguous, intent(inout) :: y(:)
    y = a * x + y
  end subroutine
end module

program main
  use carm_roi
  use vectors
  implicit none
  integer, parameter :: n = 16384, passes = 50000
  real(8), save :: x(n) = 1, y(n) = 0
  integer :: pass

  do pass = 1, passes
    call carm_region_begin("axpy")
    call axpy(0.5d0, x, y)
    call carm_region_end("axpy")
  end do
  print '(i0, a, f0.1)', 2_8 * n * passes, " FLOPs, y = ", minval(y)
end program
