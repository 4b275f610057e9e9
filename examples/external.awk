# Stands in for a program that reads a file of settings, and writes its result beside it.
# Each of `animals` lives for an exponential time; it counts those alive after a year.
{ setting[$1] = $2 }
END {
    srand(setting["seed"])
    for (i = 0; i < setting["animals"]; i++)
        alive += -log(1 - rand()) > setting["hazard"]
    print alive > "survivors.txt"
}
