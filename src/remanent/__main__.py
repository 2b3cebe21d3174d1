from remanent.surfaces.entry import main

main()
