description: A worker carries out each plan, and it lands once the gates and a second model pass it.
land: true
