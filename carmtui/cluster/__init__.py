"""Work that runs elsewhere: detached jobs, Slurm jobs and the ranks of an MPI program."""
