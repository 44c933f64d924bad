<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="1" skipped="2" tests="7" time="0.255" timestamp="2026-12-26T12:34:47.171196+00:00" hostname="host"><testcase classname="test_toy" name="test_adds" time="0.008" /><testcase classname="test_toy" name="test_other" time="0.000" /><testcase classname="test_toy" name="test_breaks[a b]" time="0.003"><failure message="assert 0">test_toy.py:7: in test_breaks
    assert 0
E   assert 0</failure></testcase><testcase classname="test_toy" name="test_errs" time="0.001"><error message="failed on setup with &quot;OSError&quot;">test_toy.py:9: in db
    def db(): raise OSError
              ^^^^^^^^^^^^^
E   OSError</error></testcase><testcase classname="test_toy" name="test_skip" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/toy/test_toy.py:11: unconditional skip</skipped></testcase><testcase classname="test_toy" name="test_xfail" time="0.017"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="test_toy" name="test_xpass" time="0.001" /></testsuite></testsuites>
