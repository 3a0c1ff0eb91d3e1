-- Redis's time in milliseconds, read once so that it stands still for the whole script on every server version.
local time = redis.call("TIME")
return time[1] * 1000 + math.floor(time[2] / 1000)
