#!/bin/bash
# Join the parts that array.sbatch wrote. The arguments are the number of parts, the output and any
# options of `cffmpi merge`. The parts are left in place.
#SBATCH --job-name=cffmpi-merge
#SBATCH --ntasks=1
#SBATCH --time=1:00:00
#SBATCH --output=cffmpi-%j.log
#SBATCH --kill-on-invalid-dep=yes

# Load your modules here.
cffmpi=(cffmpi)

parts=()
for ((part = 1; part <= $1; part++)); do parts+=("$2.part$part"); done
"${cffmpi[@]}" merge "${parts[@]}" -o "$2" "${@:3}"
