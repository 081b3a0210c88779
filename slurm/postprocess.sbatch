#!/bin/bash
# Print an ensemble's summary to the log, and write its report beside it.
#   sbatch --dependency=afterok:$id postprocess.sbatch fit.h5
#SBATCH --job-name=cffmpi-report
#SBATCH --ntasks=1
#SBATCH --time=1:00:00
#SBATCH --output=cffmpi-%j.log
#SBATCH --kill-on-invalid-dep=yes

# Load your modules here.
cffmpi=(cffmpi)

"${cffmpi[@]}" info "$1" && "${cffmpi[@]}" report "$1" -o "${1%.h5}.html" "${@:2}"
