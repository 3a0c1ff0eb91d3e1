-- What a message has been through, as one number: the sum of these, with ATTEMPT once for each failed attempt.
local Marks = { REDELIVERED = 1, ABANDONED = 2, ATTEMPT = 4 }

function Marks.attempts(marks)
  return math.floor(marks / Marks.ATTEMPT)
end

function Marks.redelivered(marks)
  return marks - marks % 2 + Marks.REDELIVERED
end

return Marks
