<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="3" skipped="0" failures="1" errors="0" uuid="12e2ff14-c07d-42f6-9088-b99ab1f92367" timestamp="2026-12-26T12:34:42.518+00:00" time="0.083">
    <testsuite name="toy::more" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="breaks" classname="toy::more" timestamp="2026-12-26T12:34:42.519+00:00" time="0.021">
            <failure message="thread &apos;breaks&apos; (13220) panicked at tests/more.rs:2:162" type="test failure with exit code 101">thread &apos;breaks&apos; (13220) panicked at tests/more.rs:2:162:
no
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test result: ok. 50 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
===== 9 passed in 0.01s =====
test breaks ... FAILED

failures:

failures:
    breaks

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;breaks&apos; (13220) panicked at tests/more.rs:2:162:
no
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="fine" classname="toy::more" timestamp="2026-12-26T12:34:42.548+00:00" time="0.052"/>
    </testsuite>
    <testsuite name="toy" tests="1" skipped="0" errors="0" failures="0">
        <testcase name="adds" classname="toy" timestamp="2026-12-26T12:34:42.524+00:00" time="0.023"/>
    </testsuite>
</testsuites>
