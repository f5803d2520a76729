! Region markers for `carmtui analyze`, for Fortran:
!
!     use carm_roi
!     call carm_region_begin("solve")
!     ...
!     call carm_region_end("solve")
!
! Build with: gfortran $(carmtui roi --fortran) app.f90
module carm_roi
  use, intrinsic :: iso_c_binding, only: c_char, c_int
  implicit none
  private
  public :: carm_region_begin, carm_region_end

  interface
    subroutine begin_padded(name, length) bind(c, name="carm_roi_begin_padded")
      import :: c_char, c_int
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: length
    end subroutine

    subroutine end_padded(name, length) bind(c, name="carm_roi_end_padded")
      import :: c_char, c_int
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: length
    end subroutine
  end interface

contains

  subroutine carm_region_begin(name)
    character(len=*), intent(in) :: name
    call begin_padded(name, len(name, c_int))
  end subroutine

  subroutine carm_region_end(name)
    character(len=*), intent(in) :: name
    call end_padded(name, len(name, c_int))
  end subroutine
end module
