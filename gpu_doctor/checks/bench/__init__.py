"""Is this GPU as fast as a healthy one, and if not, why?"""
