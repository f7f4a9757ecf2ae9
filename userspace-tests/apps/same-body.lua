-- SPDX-License-Identifier: GPL-2.0
-- Makes wrk fail at a response that differs from /tmp/expected.
local expected = io.open("/tmp/expected", "rb"):read("*a")

function response(status, headers, body)
	if body ~= expected then
		io.stderr:write("wrong body, with status ", status, "\n")
		os.exit(1)
	end
end
