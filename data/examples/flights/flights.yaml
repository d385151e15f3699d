# Will a flight arrive over 15 minutes late? It is asked two hours before departure, at `as_of`.
# The delays of the flights that had left by then, from its airport and by its airline, are its history.
data:
  source: flights.csv.gz
  target: late
  id: flight
  related:
    airport: {source: departures.csv.gz, key: origin, time: left, ignore: carrier}
    airline: {source: departures.csv.gz, key: carrier, time: left, ignore: origin}
split:
  time: as_of
search:
  effort: quick
